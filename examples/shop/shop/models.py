from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models


class CustomerManager(BaseUserManager):
    def create_user(self, email: str, password: str, **fields: object) -> "Customer":
        customer = self.model(email=self.normalize_email(email), **fields)
        customer.set_password(password)
        customer.save()
        return customer

    def create_superuser(self, email: str, password: str) -> "Customer":
        return self.create_user(email, password, is_staff=True, is_superuser=True)


class Customer(AbstractBaseUser, PermissionsMixin):
    """The shop's user model. People sign in with an email address."""

    email = models.EmailField(unique=True)
    zone = models.CharField(max_length=64, default="UTC")
    is_staff = models.BooleanField(default=False)

    objects = CustomerManager()
    USERNAME_FIELD = "email"


class Product(models.Model):
    name = models.CharField(max_length=100, unique=True)
    price = models.DecimalField(max_digits=8, decimal_places=2)
    in_stock = models.BooleanField(default=True)


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE, related_name="orders")
    product = models.ForeignKey(Product, models.PROTECT)
    placed_at = models.DateTimeField(auto_now_add=True)
    is_paid = models.BooleanField(default=False)
